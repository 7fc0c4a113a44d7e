#!/usr/bin/env bash
# usage: make-package.sh BUILD-DIRECTORY OUTPUT-DIRECTORY
#
# Packs a finished build as a .deb, and prints its name. CPack is not used because it would make the
# package depend on the 32-bit C library, for the sake of shred's 32-bit preloads.
set -euo pipefail
umask 022

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
build=$(readlink -f "$1")
output=$(readlink -f "$2")
version=$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$build/CMakeCache.txt")
maintainer="${DEBFULLNAME:-The Chaperone authors}${DEBEMAIL:+ <$DEBEMAIL>}"
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git -C "$here" log -1 --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
tree=debian/chaperone
share=$tree/usr/share

# Debian's tools expect to run in a source package.
mkdir -p $tree/DEBIAN
cp "$here/control" debian/
cat >debian/changelog <<END
chaperone ($version) unstable; urgency=medium

  * Release $version.

 -- ${maintainer% <*} <${DEBEMAIL:-}>  $(date -R -u -d "@$SOURCE_DATE_EPOCH")
END

DESTDIR=$work/$tree cmake --install "$build" --prefix /usr >/dev/null
find $tree/usr/bin $tree/usr/lib/chaperone -type f \
  -exec strip --strip-unneeded --remove-section=.comment --remove-section=.note {} +

# Where Debian wants things, and in which form.
mv $share/zsh/site-functions $share/zsh/vendor-completions
cat $share/doc/chaperone/LICENSE "$here/linked-libraries" >$share/doc/chaperone/copyright
install -m 644 debian/changelog $share/doc/chaperone/
gzip -9n $share/man/man1/*.1 $share/doc/chaperone/changelog

mapfile -t native < <(find $tree/usr/bin $tree/usr/lib/chaperone -type f ! -path '*/shred/32/*' ! -name '*.a')
# Supervisors take their symbols from the program that loads them.
dpkg-shlibdeps --warnings=0 "${native[@]}"
dpkg-gencontrol -P$tree -DMaintainer="$maintainer"
(cd $tree && find usr -type f -print0 | LC_ALL=C sort -z | xargs -0 md5sum >DEBIAN/md5sums)

package=$output/chaperone_${version}_$(dpkg --print-architecture).deb
dpkg-deb --root-owner-group --build $tree "$package" >/dev/null
echo "$package"
