"""From local descriptors to one vector an image."""
