file(GLOB examples CONFIGURE_DEPENDS *.sup)
chaperone_provide(share/chaperone/examples ${examples})

chaperone_add_supervisor(untrusted-utility SOURCES untrusted-utility.sup)
install(TARGETS untrusted-utility_supervisor LIBRARY DESTINATION "${CHAPERONE_SUPERVISOR_DIR}")
