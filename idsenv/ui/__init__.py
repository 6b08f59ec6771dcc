"""Page frame, forms and charts. Only this package, app.py and pages/ import Streamlit, and none imports torch."""
