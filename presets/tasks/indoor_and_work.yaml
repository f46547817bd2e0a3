# @package _global_
tasks:
  - name: home
    after: stem
    classes: [
      bathroom, bedroom, children_room, closet, corridor, dining_room, garage, kitchen, livingroom, lobby, nursery,
      pantry, stairscase, winecellar]
  - name: leisure
    after: home
    classes: [
      bar, bowling, buffet, casino, concert_hall, fastfood_restaurant, gameroom, gym, hairsalon, movietheater,
      restaurant]
  - name: public
    after: leisure
    classes: [
      airport_inside, church_inside, cloister, elevator, inside_bus, inside_subway, library, locker_room, museum,
      poolinside, prisoncell, subway, trainstation, waitingroom]
  - name: store
    after: public
    classes: [
      bakery, bookstore, clothingstore, deli, florist, grocerystore, jewelleryshop, laundromat, mall, shoeshop,
      toystore, videostore]
  - name: work
    after: store
    classes: [
      artstudio, auditorium, classroom, computerroom, dentaloffice, greenhouse, hospitalroom, kindergarden,
      laboratorywet, meeting_room, office, operating_room, restaurant_kitchen, studiomusic, tv_studio, warehouse]
