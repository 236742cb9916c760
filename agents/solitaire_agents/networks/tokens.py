"""`--policy tokens`: a plain torch network that scores afterstates from the "tokens" observation.

It has no survey, no costs and no shortlist, and uses only public names: copy it to start your own.
"""

from torch import nn


class TokenNetwork(nn.Module):
    observation = "tokens"
    reads_afterstates = True
