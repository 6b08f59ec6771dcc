"""What a notebook needs beyond `train`: studies, stored runs, figures and models of its own."""
