"""Homework: the student's side on Home, and the teacher's on Class."""
