# Shared by the scripts beside it. Each fetches real programs into $LAB and installs nothing system-wide.
set -euo pipefail
LAB=$(realpath -m "${GPUIMG_LAB:-.lab}")
KEYRING=/usr/share/keyrings/debian-archive-keyring.gpg
mkdir -p "$LAB/bin"

# The Debian mirror that this machine already uses.
debian_mirror() {
    apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sort -u | sed -n 1p
}

# apt_get SUITE ARGS...: apt-get on another Debian suite, with state of its own.
apt_get() {
    local suite=$1 state=$LAB/apt/$1
    shift
    local options=(-qq -o "Dir::Etc::sourcelist=$state/sources.list" -o "Dir::Etc::sourceparts=$state/empty"
        -o "Dir::State::lists=$state/lists" -o "Dir::Cache=$state/cache" -o APT::Sandbox::User=root)
    if [ ! -e "$state/updated" ]; then
        mkdir -p "$state"/{lists/partial,cache/archives/partial,empty}
        printf "%s [signed-by=$KEYRING] $(debian_mirror) $suite main\n" deb deb-src >"$state/sources.list"
        apt-get "${options[@]}" update
        touch "$state/updated"
    fi
    apt-get "${options[@]}" "$@"
}

# unpack_debs FOLDER SUITE PACKAGE...
unpack_debs() {
    local folder=$LAB/$1 suite=$2 downloads
    shift 2
    downloads=$(mktemp -d)
    (cd "$downloads" && apt_get "$suite" download "$@") || return
    for deb in "$downloads"/*.deb; do dpkg -x "$deb" "$folder"; done
    rm -r "$downloads"
}

# conda_forge FOLDER PACKAGE...
conda_forge() {
    local folder=$LAB/$1
    shift
    rm -rf "$folder"
    micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$@"
}

# expose PATH...: put programs, named relative to the lab, on the tests' PATH.
expose() {
    for program in "$@"; do
        [ -x "$LAB/$program" ] || { echo "lab: $program was not fetched" >&2; return 1; }
        ln -sf "../$program" "$LAB/bin/"
    done
}
