"""The compiled loops of gradient boosting. `layout.py` describes their arrays."""
