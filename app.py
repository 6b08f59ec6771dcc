"""The Home page. `streamlit run app.py` first imports this file for the server, then runs it for each visit."""

import streamlit as st

from idsenv.ui.server import launch

if __name__ == "__main__":
    from idsenv.ui.frame import run_page
    from idsenv.ui.home import home

    run_page("Home", home)
else:
    app = st.App(__file__, **launch.app_options())
