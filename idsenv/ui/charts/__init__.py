"""Charts as plain dictionaries. Nothing here needs Streamlit."""
