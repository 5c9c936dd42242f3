"""The quality of the answers, on real tables with ground truth, against rival methods."""
