# opens windows on your X display; on many displays, that is a way out of the sandbox

share x11
env XCURSOR_*
