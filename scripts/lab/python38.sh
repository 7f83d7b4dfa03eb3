# The oldest Python that an image can have, to run the build's helper scripts on.
. "$(dirname "$0")/common.bash"

conda_forge python38 python=3.8
