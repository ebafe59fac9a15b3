"""Small tables that ship with melonwood."""
