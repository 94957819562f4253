# Sourced by the other tools, from the top of a checkout. Everything that they build goes in .build/.

library=$PWD/.build/library
mkdir -p "$library"
export R_LIBS=$library${R_LIBS:+:$R_LIBS} MAKEFLAGS=${MAKEFLAGS:--j$(nproc)}
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_oob_tcp_if_include=lo

# Installs the Debian or Ubuntu packages that are missing.
need_packages() {
  local missing=() as_root=()
  for package in "$@"; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2> /dev/null)" = installed ] ||
      missing+=("$package")
  done
  [ ${#missing[@]} = 0 ] && return
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  echo "Installing ${missing[*]}"
  flock .build/apt.lock "${as_root[@]}" apt-get update -qq
  flock .build/apt.lock "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" > .build/apt.log
}

need_from_cran() {
  Rscript -e 'absent <- function() Filter(function(name) !nzchar(system.file(package = name)), commandArgs(TRUE))
    if ("@CRAN@" %in% getOption("repos")) chooseCRANmirror(ind = 1, local.only = TRUE)
    if (length(absent()) > 0) install.packages(absent(), quiet = TRUE)
    if (length(absent()) > 0) stop("Cannot install ", toString(absent()))' "$@"
}

need_basics() {
  need_packages r-base-dev r-cran-{codetools,vctrs,processx,data.table,jsonlite} \
    ca-certificates libopenmpi-dev openmpi-bin
  # Its own build leaves IPv6 out.
  echo "CPPFLAGS += -DNNG_ENABLE_IPV6 -DNNG_HAVE_INET6" > .build/ipv6.mk
  R_MAKEVARS_USER=$PWD/.build/ipv6.mk need_from_cran nanonext
}

# Builds a copy, so that builds for different MPIs and Rs never share an object file. Does nothing if
# that library has these very sources.
install_tutti() {
  local source stamp files=(DESCRIPTION NAMESPACE LICENSE configure cleanup R man src inst)
  stamp=$(find "${files[@]}" -type f -print0 | sort -z | xargs -0 sha1sum | sha1sum)
  [ "$(cat "$1/tutti/stamp" 2> /dev/null)" != "$stamp" ] || return 0
  source=$(mktemp -d)
  cp -r "${files[@]}" "$source"
  mkdir -p "$1"
  R CMD INSTALL --preclean -l "$1" "$source" > "$1/install.log" 2>&1 || {
    cat "$1/install.log"
    return 1
  }
  echo "$stamp" > "$1/tutti/stamp"
  rm -r "$source"
}

need_pbdmpi() {
  # pbdMPI 0.5-5 calls a function that R has had only since 4.5.
  local shim="CPPFLAGS += '-DR_getVarEx(s,e,i,d)=(Rf_findVar(s,e)==R_UnboundValue?d:Rf_findVar(s,e))'"
  Rscript -e 'quit(status = getRversion() >= "4.5")' || shim=""
  echo "$shim" > .build/pbdMPI.mk
  R_MAKEVARS_USER=$PWD/.build/pbdMPI.mk MAKEFLAGS="" need_from_cran pbdMPI
}

need_test_packages() {
  need_basics
  need_packages r-recommended procps r-cran-{testthat,withr,bit64,gmp} \
    r-cran-{tibble,matrix,doparallel,rmpi,dplyr,haven,hms,units,survival,zoo} mpich locales-all \
    r-cran-{dosnow,future,future.apply,furrr,devtools,knitr}
  [ "$(id -u)" != 0 ] || need_packages iproute2 tcpdump hostname slurm-wlm munge libpmix-dev
  need_from_cran float
  need_pbdmpi
}

# Switches this shell to conda-forge's R 4.6 and Open MPI 5. Needs micromamba.
use_conda() {
  local prefix=${TUTTI_CONDA_PREFIX:-$PWD/.build/conda}
  [ -d "$prefix" ] || micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge \
    r-base=4.6 openmpi=5 gmp libuv zlib
  export PATH=$prefix/bin:$PATH R_LIBS=$PWD/.build/r-4.6 PKG_CONFIG_PATH=$prefix/lib/pkgconfig
  mkdir -p "$R_LIBS"
}
