chaperone_add_supervisor(raceguard SOURCES raceguard.sup kernel_settings.cc name_cache.cc)
install(TARGETS raceguard_supervisor LIBRARY DESTINATION "${CHAPERONE_SUPERVISOR_DIR}")
