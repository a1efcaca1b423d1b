"""One photo in; posed 3D bodies out, at their true size and place on a shared ground."""
