"""Whether records were forgotten: scores, membership attacks, the SWAP test and the decision."""
