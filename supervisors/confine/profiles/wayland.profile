# opens windows on your Wayland display

share wayland
env XDG_SESSION_TYPE
env XDG_CURRENT_DESKTOP
env XCURSOR_*
