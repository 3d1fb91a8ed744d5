"""Where steps come from: transition tables, walks and races."""
