"""Training, predicting and saving."""
