"""Every kernel that passes over rows on a GPU. Files are named as in `cpu`."""
