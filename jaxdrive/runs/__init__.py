"""What is kept on disk: recipes and presets, the run folder, and stores of maps."""
