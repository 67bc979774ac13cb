package mask

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"
)

func TestSecretsAreMaskedWhereverWritesEnd(t *testing.T) {
	secrets := []string{"abcabd", "bdxy", "pass word/1", ""}
	encoded := base64.StdEncoding.EncodeToString([]byte("pass word/1"))
	text := "abcabcabd, abcabdxy, pass+word%2F1, " + encoded + ", abc"
	const want = "abc***, ***, ***, ***LzE=, abc"
	for size := 1; size <= len(text); size++ {
		var out strings.Builder
		w := NewWriter(&out, secrets)
		for chunk := range slices.Chunk([]byte(text), size) {
			_, _ = w.Write(chunk)
			if !strings.HasPrefix(want, out.String()) {
				t.Fatalf("writes of %d: %q got through", size, out.String())
			}
		}
		if err := w.Close(); err != nil || out.String() != want {
			t.Fatalf("writes of %d gave %q, %v", size, out.String(), err)
		}
	}
}

func TestCredentialsAreFoundInTheEnvironment(t *testing.T) {
	got := InEnvironment([]string{"HF_TOKEN=hf_12345678", "MAX_TOKENS=123456789", "API_KEY=no", "SORT_KEY=input_tokens", "EOS_TOKEN=<|endoftext|>", "PROXY=http://me:p%40ssword1@host/", "HOME=/home/someone"})
	if want := []string{"hf_12345678", "me:p%40ssword1", "p%40ssword1", "p@ssword1"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestCredentialsAreToldFromOtherValues(t *testing.T) {
	for variable, want := range map[string]bool{
		"AWS_SECRET_ACCESS_KEY=/Jalr0XUtnFEMI7K7MDENG+bPxRfiCYzK3xQ9aB1": true,
		"PGPASSWORD=correct horse":                                       true,
		"DB_PASSWORD=[not-a-token":                                       true,
		"accessToken=abcdefgh":                                           true,
		"LITELLM_MASTER_KEY=sk-12345678":                                 true,
		"AZURE_OPENAI_KEY=3f9a1c07be5d42e8a6b1c9d0f7e24a85":              true,
		"HF_TOKEN_2=hf_aB3dEfGh1JkLmN0pQrStUvWxYz":                       true,
		"GOOGLE_APPLICATION_CREDENTIALS=/etc/keys/gcp.json":              false,
		"HF_TOKEN=/run/secrets/huggingface_token":                        false,
		"PAD_TOKEN=[PADDING]":                                            false,
		"SORT_KEY=request_time_per_output_token_p99":                     false,
		"REVISION=3f9a1c07be5d42e8a6b1c9d0f7e24a85":                      false,
	} {
		if name, value, _ := strings.Cut(variable, "="); IsCredential(name, value) != want {
			t.Errorf("%s: got %v", variable, !want)
		}
	}
}
