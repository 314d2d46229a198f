"""Stable Graph Learning (He et al., KDD 2020). Only network.py, propagation.py and training.py import torch."""
