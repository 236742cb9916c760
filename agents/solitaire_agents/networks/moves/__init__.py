"""`--policy moves`: the network made for these games. move_network.py puts its parts together."""
