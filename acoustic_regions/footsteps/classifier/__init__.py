"""Classification of the aligned steps, and of the windows that contain them."""
