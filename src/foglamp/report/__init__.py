"""Pages and plots, which know nothing of what they show. Matplotlib and Jinja load when used."""
