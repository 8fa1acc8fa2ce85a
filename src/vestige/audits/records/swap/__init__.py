"""The SWAP test of Tu, Hu and Ma (2025): its splits, its game and its decision."""
