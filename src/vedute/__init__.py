"""Find the scenes in a photo collection and the few views that stand for all the rest."""
