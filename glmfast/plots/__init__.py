"""Figures of a fit. Each function draws on the axes it is given, or on new ones, and returns them.

matplotlib is imported only when a figure is drawn, and none of its settings is changed.
"""
