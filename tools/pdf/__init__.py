"""The book as a PDF, typeset by XeLaTeX from the site's own run of the chapters."""
