#!/bin/bash
# documented.sh PAGE LIBRARY: the page's "yes" rows name exactly the LU family's exported routines,
# and its "no" rows name none.
set -euo pipefail
page=$1 library=$2
family='getr[fsi]|getf2|gesv|gerfs|gerbt|gbtr|gbsv|laswp|trtri|swp2pswp'

list_names() {
    grep -E "^\|[^|]*\| $1 \|.*\|" "$page" | cut -d'|' -f2 | grep -oE '`[^`]+`' | tr -d '`' |
        while read -r name; do
            case $name in
            *'??'*) printf '%s\n' "${name/'??'/ds}" "${name/'??'/zc}" ;;
            *'?'*) for letter in s d c z; do echo "${name/'?'/$letter}"; done ;;
            *) echo "$name" ;;
            esac
        done | sort
}

exported=$(nm -D --defined-only "$library" | awk '{ print $3 }' | grep -E "^magma(blas)?_.*($family)" | sort)
diff <(list_names yes) - <<< "$exported"
list_names no | while read -r pattern; do
    for name in $exported; do
        # shellcheck disable=SC2053
        if [[ $name == $pattern ]]; then echo "$name is exported, but listed as $pattern" && exit 1; fi
    done
done
