//! s390x and ppc64le encoders, and executable memory.
