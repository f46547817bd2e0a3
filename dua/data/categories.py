"""MIT-67's categories by its folder names, spelling included, and the words to search them by."""

GROUPS = {
    "home": "bathroom bedroom children_room closet corridor dining_room garage kitchen livingroom lobby nursery "
    "pantry stairscase winecellar",
    "leisure": "bar bowling buffet casino concert_hall fastfood_restaurant gameroom gym hairsalon movietheater "
    "restaurant",
    "public": "airport_inside church_inside cloister elevator inside_bus inside_subway library locker_room museum "
    "poolinside prisoncell subway trainstation waitingroom",
    "store": "bakery bookstore clothingstore deli florist grocerystore jewelleryshop laundromat mall shoeshop "
    "toystore videostore",
    "work": "artstudio auditorium classroom computerroom dentaloffice greenhouse hospitalroom kindergarden "
    "laboratorywet meeting_room office operating_room restaurant_kitchen studiomusic tv_studio warehouse",
}
CATEGORIES = tuple(name for names in GROUPS.values() for name in names.split())

_WORDS = {
    "airport_inside": "airport terminal", "artstudio": "art studio", "bowling": "bowling alley",
    "children_room": "children's room", "church_inside": "church", "clothingstore": "clothing store",
    "computerroom": "computer room", "deli": "delicatessen", "dentaloffice": "dental office",
    "fastfood_restaurant": "fast food restaurant", "florist": "flower shop", "gameroom": "game room",
    "grocerystore": "grocery store", "hairsalon": "hair salon", "hospitalroom": "hospital room", "inside_bus": "bus",
    "inside_subway": "subway car", "jewelleryshop": "jewellery shop", "kindergarden": "kindergarten",
    "laboratorywet": "chemistry laboratory", "livingroom": "living room", "mall": "shopping mall",
    "movietheater": "movie theater", "nursery": "baby nursery", "poolinside": "indoor swimming pool",
    "prisoncell": "prison cell", "shoeshop": "shoe shop", "stairscase": "staircase", "studiomusic": "recording studio",
    "subway": "subway station", "toystore": "toy store", "trainstation": "train station",
    "videostore": "video rental store", "waitingroom": "waiting room", "winecellar": "wine cellar",
}  # fmt: skip


def search_words(category: str) -> str:
    """What to ask an image search for."""
    words = _WORDS.get(category, category.replace("_", " "))
    return f"{words} interior" if category in CATEGORIES else words
