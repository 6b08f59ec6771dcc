"""The web server around the pages: hosting, the class gate, uploads and downloads."""
