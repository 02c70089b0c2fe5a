#!/bin/sh
# An ACP agent that keeps its arguments and its prompt, and then makes ralph-any's default promise.
echo "$*" > "$SCRATCH/arguments"
while read -r request; do
    id=$(printf '%s\n' "$request" | sed -n 's/.*"id":\("[^"]*"\|[0-9]*\).*/\1/p')
    case $request in
        *'"initialize"'*) result='{"protocolVersion": 1, "agentCapabilities": {}}' ;;
        *'"session/new"'*) result='{"sessionId": "only"}' ;;
        *'"session/prompt"'*)
            words='{\"verdict\": \"pass\"}'
            if [ "$RALPH_STEP" = implement ]; then
                printf '%s\n' "$request" > asked.json
                words='<promise>任務完成！🥇</promise>'
            fi
            update='{"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "'$words'"}}'
            printf '{"jsonrpc": "2.0", "method": "session/update", "params": {"sessionId": "only", "update": %s}}\n' "$update"
            result='{"stopReason": "end_turn"}' ;;
        *) continue ;;
    esac
    printf '{"jsonrpc": "2.0", "id": %s, "result": %s}\n' "$id" "$result"
done
