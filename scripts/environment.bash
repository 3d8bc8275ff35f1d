# Sourced by demo and test: installs dependencies, builds the package and activates the install.
# A sourced ROS is used if there is one. Otherwise ROS comes as wheels: ROS_WHEELS=jazzy or kilted.
# Builds go under .work/ and the venv under ~/.cache/acoustic_regions. Finished steps are skipped.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
if [[ -n ${ROS_DISTRO:-} ]] && python3 -c 'import rclpy' 2>/dev/null; then
  wheels=
  work=$root/.work/$ROS_DISTRO
else
  wheels=$root/scripts/ros-wheels/${ROS_WHEELS:-jazzy}.txt
  work=$root/.work/wheels-${ROS_WHEELS:-jazzy}
fi
# Not in the checkout: CMake refuses to export NumPy's headers from inside the source directory.
venv=${XDG_CACHE_HOME:-$HOME/.cache}/acoustic_regions/${work##*/}

exit_with_error() {
  echo "error: $*" >&2
  exit 1
}

# run_quietly TITLE COMMAND...: show the command's output only if it fails.
run_quietly() {
  echo "$1 ..." >&2
  "${@:2}" >"$work/step.log" 2>&1 || { cat "$work/step.log" >&2; exit_with_error "$1 failed"; }
}

# require_package PACKAGE CHECK...: add a Debian package to missing_packages if CHECK fails.
missing_packages=()
require_package() {
  "${@:2}" >/dev/null 2>&1 || missing_packages+=("$1")
}

install_missing_packages() {
  ((${#missing_packages[@]})) || return 0
  command -v apt-get >/dev/null || exit_with_error "install your system's equivalent of: ${missing_packages[*]}"
  local sudo=
  ((EUID == 0)) || sudo=sudo
  run_quietly "Reading the package lists" $sudo apt-get update
  run_quietly "Installing ${missing_packages[*]}" \
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing_packages[@]}"
}

# install_python [EXTRA]: make a venv with the libraries in setup.cfg, and ROS if none is sourced.
install_python() {
  local stamp=$venv/installed-${1:-base} checksum options=() packages=()
  checksum=$(cat "$root/setup.cfg" $wheels | cksum)
  [[ $(cat "$stamp" 2>/dev/null) != "$checksum" ]] || return 0
  if [[ $wheels ]]; then
    [[ -f $wheels ]] || exit_with_error "ROS_WHEELS must be jazzy or kilted"
    [[ $(uname -m) == x86_64 ]] || exit_with_error "ROS wheels exist for x86-64 only: source a ROS 2 first"
    packages=(-r "$wheels")
  else
    # ROS's own packages were built for the system's major version of NumPy.
    options=(--system-site-packages)
    packages=("$(python3 -c 'import numpy; print(f"numpy=={numpy.__version__[0]}.*")')")
  fi
  [[ -x $venv/bin/pip ]] || python3 -m venv "${options[@]}" "$venv"
  # Ubuntu 22.04's pip 22.0.2 leaks the system's packages into isolated builds.
  run_quietly "Checking pip" "$venv/bin/python" -m pip install 'pip>=23'
  mapfile -t -O "${#packages[@]}" packages < <(python3 -c '
import configparser, sys
setup = configparser.ConfigParser()
setup.read(sys.argv[1])
print(*setup["options"]["install_requires"].split(), sep="\n")
print(*setup["options.extras_require"].get(sys.argv[2], "").split(), sep="\n", end="")
' "$root/setup.cfg" "${1:-}")
  run_quietly "Installing Python libraries (a few minutes, once)" "$venv/bin/python" -m pip install \
    "${packages[@]}" 'coverage>=7.6.1' colcon-{core,cmake,ros,bash,parallel-executor,recursive-crawl} psutil
  if [[ $wheels ]]; then
    # The wheels name an include directory of the machine that built them, which fails message builds.
    sed -i 's#"/opt/python/[^"]*"#""#' "$venv"/share/*/cmake/export_*__rosidl_generator_pyExport.cmake
  fi
  echo "$checksum" >"$stamp"
}

# build_packages NAME DIRECTORY...: build the packages in parallel if a file in watched_paths has
# changed, and source their install.
build_packages() {
  local workspace=$work/$1 checksum cmake_options=(-DBUILD_TESTING=OFF)
  [[ -z $wheels ]] || cmake_options+=("-DCMAKE_PROJECT_INCLUDE=$root/scripts/python_only_interfaces.cmake")
  checksum=$(find "${watched_paths[@]}" -type f -not -path '*/__pycache__/*' -printf '%p %T@\n' | sort | cksum)
  if [[ $(cat "$workspace/built" 2>/dev/null) != "$checksum" ]]; then
    run_quietly "Building $1" python -m colcon --log-base "$workspace/log" build --paths "${@:2}" \
      --build-base "$workspace/build" --install-base "$workspace/install" --cmake-args "${cmake_options[@]}"
    echo "$checksum" >"$workspace/built"
  fi
  source "$workspace/install/local_setup.bash"
}

# activate_environment [EXTRA]
activate_environment() {
  mkdir -p "$work"
  require_package cmake cmake --version
  require_package make make --version
  require_package g++ g++ --version
  require_package python3-venv python3 -c 'import ensurepip'
  require_package python3-dev python3 -c 'import os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")'
  install_missing_packages
  install_python "$@"
  source "$venv/bin/activate"
  if [[ $wheels ]]; then
    export AMENT_PREFIX_PATH=$VIRTUAL_ENV CMAKE_PREFIX_PATH=$VIRTUAL_ENV
  fi
  watched_paths=("$root"/{CMakeLists.txt,package.xml,acoustic_regions,config,launch,msg,resource,srv})
  build_packages acoustic_regions "$root"
  # Stay off the network, so that no robot receives these labels. Humble reads only the older variable.
  export ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST
  [[ ${ROS_DISTRO:-} != humble ]] || export ROS_LOCALHOST_ONLY=1
}
