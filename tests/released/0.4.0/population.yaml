extends: humanlike_network
members: 2
