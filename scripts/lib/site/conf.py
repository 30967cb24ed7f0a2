"""Sphinx's settings for the site that scripts/docs builds."""

project = html_title = "Tenon"
extensions = ["myst_parser", "breathe", "sphinx_copybutton", "api_links"]

myst_heading_anchors = 4
smartquotes = False
add_function_parentheses = False

breathe_projects = {"tenon": "../../../build/docs/xml"}
breathe_default_project = "tenon"
breathe_default_members = ("members", "undoc-members")
breathe_show_include = False

html_theme = "furo"
html_static_path = ["style.css"]
html_css_files = ["style.css"]
html_show_copyright = False
html_copy_source = False
toc_object_entries_show_parents = "hide"
maximum_signature_line_length = 90
copybutton_exclude = ".linenos, .gp, .go"  # Prompts and output are not copied.
