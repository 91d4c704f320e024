"""One adapter per back end, which lets the contract suite drive its stand-in."""
