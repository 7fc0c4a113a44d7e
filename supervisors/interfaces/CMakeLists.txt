chaperone_provide(share/chaperone/interfaces linux.sup)
