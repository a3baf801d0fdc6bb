"""From rows of numbers to labels and maps. Nothing here knows of geometry."""
