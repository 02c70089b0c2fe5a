#!/usr/bin/env bash
# Makes api.json again from GitHub's published OpenAPI description. It keeps only the names, types and allowed values
# of the operations that Ralph uses. It needs npm and jq.
set -euo pipefail

readonly PACKAGE=@octokit/openapi@24.0.0
readonly DESCRIPTION=package/generated/api.github.com.json
# The paths that do not begin with a slash are below a repository.
readonly OPERATIONS='
get /user
get collaborators/{username}/permission
get commits/{ref}/check-runs
get commits/{ref}/statuses
get issues
get issues/{issue_number}
get issues/{issue_number}/comments
get issues/{issue_number}/events
get labels
get pulls
get pulls/{pull_number}
get pulls/{pull_number}/reviews
get pulls/{pull_number}/reviews/{review_id}/comments
post issues/{issue_number}/comments
post pulls
post statuses/{sha}'

output=$(dirname "$(realpath "$0")")/api.json
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
tar xzf "$(npm pack --silent "$PACKAGE")" "$DESCRIPTION"
jq -r --arg operations "$OPERATIONS" '
    . as $all
    | def resolve: if has("$ref") then .["$ref"] as $ref | $all | getpath($ref[2:] / "/") | resolve else . end;
    # Of an object that is $depth levels down, only the id is kept.
    def facts($depth): resolve
        | (.properties // {} | with_entries(select($depth > 0 or .key == "id"))) as $properties
        | {
            type, enum, nullable,
            items: (.items | if . then facts($depth) else null end),
            properties: (if .properties then $properties | map_values(facts($depth - 1)) else null end),
            anyOf: (.oneOf // .anyOf | if . then map(facts($depth)) else null end)
        }
        | with_entries(select(.value));
    def schema: .content["application/json"].schema | resolve;
    [
        $operations / "\n" | .[] | select(. != "") | . / " " | .[0] as $method
        | (.[1] | if startswith("/") then . else "/repos/{owner}/{repo}/" + . end) as $path
        | $all.paths[$path][$method]
        | (.parameters // [] | map(resolve)) as $parameters
        | def parameters($place): $parameters | map(select(.in == $place) | {(.name): (.schema | facts(1))}) | add // {};
        {
            method: ($method | ascii_upcase), path: $path, inPath: parameters("path"), query: parameters("query"),
            body: (.requestBody | if . then schema | facts(2) + {required: (.required // [])} else null end),
            answer: (.responses | .["200"] // .["201"] | schema | facts(if .properties.total_count then 3 else 2 end))
        }
        | tojson
    ]
    | "[\n" + join(",\n") + "\n]"
' "$DESCRIPTION" >"$output"
