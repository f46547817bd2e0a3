# @package _global_
users: [category1, category2, category3, category4, category5]
