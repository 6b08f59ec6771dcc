"""The Evasion tab of Results, and the view of an evasion test."""
