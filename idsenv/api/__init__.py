"""What a notebook needs beyond `train`: studies, figures and models of its own."""
