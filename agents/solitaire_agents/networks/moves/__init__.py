"""`--policy moves`: the network made for these games. network.py puts its parts together."""
