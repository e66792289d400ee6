"""What gate keeps on disk: run folders, their journals and plans, and recorded baselines."""
