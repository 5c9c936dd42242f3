"""Training runs, as passes that add up over partitions, and the engines that run them."""
