chaperone_add_supervisor(raceguard SOURCES raceguard.sup name_cache.cc)
install(TARGETS raceguard_supervisor LIBRARY DESTINATION "${CHAPERONE_SUPERVISOR_DIR}")
