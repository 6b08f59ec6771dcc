"""What does this word mean?"""

import streamlit as st

from idsenv.paths import asset
from idsenv.ui.frame import run_page

run_page("Glossary", lambda _: st.markdown(asset("glossary.md")))
