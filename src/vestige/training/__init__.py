"""Training and running networks.

Training and the methods know a network by three functions alone: `calling.forward` gives its logits,
`head.find_head` its last linear layer, and `head.forward_with_features` that layer's input.
"""
