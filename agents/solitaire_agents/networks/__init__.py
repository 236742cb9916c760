"""The networks. network.py is what all can do, and actor_critic.py makes any a torch module."""
