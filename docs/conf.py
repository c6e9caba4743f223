"""Builds the manual: sphinx-build docs build/manual."""

from importlib import metadata

project, version = "bayesrc", metadata.version("bayesrc")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_title, html_show_copyright = "furo", f"bayesrc {version}", False
myst_heading_anchors = 3
default_role = "code"
autodoc_typehints = "none"
autodoc_inherit_docstrings = False
napoleon_use_ivar = True
