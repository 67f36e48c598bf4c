"""Other filters, from Debian's packages, each with a private configuration in a scratch folder."""
