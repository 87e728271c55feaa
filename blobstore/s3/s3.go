// Package s3 lets [blobstore.Open] open s3:// and s3a:// locations. Import it
// for that side effect.
//
// Credentials, region and endpoint come from the AWS SDK's usual environment
// variables and files. With AWS_ENDPOINT_URL, it works with any compatible
// store that has conditional writes.
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
	"gocloud.dev/blob/s3blob"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/blobstore/internal/cloud"
)

func init() {
	for _, scheme := range []string{"s3", "s3a"} {
		blobstore.Register(scheme, func(ctx context.Context, bucket string) (blobstore.Store, error) {
			return open(ctx, scheme, bucket)
		})
	}
}

func open(ctx context.Context, scheme, bucket string) (blobstore.Store, error) {
	// They cannot start a listing after a key, which is how a log is read. The second suffix is an access point's.
	if strings.HasSuffix(bucket, "--x-s3") || strings.HasSuffix(bucket, "--xa-s3") {
		return nil, fmt.Errorf("this is a directory bucket (S3 Express One Zone); use a general purpose bucket: %w",
			errors.ErrUnsupported)
	}
	p, err := newProvider(ctx, cloud.NewPolicy(ctx, scheme+"://"+bucket), bucket)
	if err != nil {
		return nil, err
	}
	err = p.policy.Retry(ctx, p.Explain, func() error {
		_, err := p.keys.Retrieve(ctx)
		return err
	})
	if err != nil {
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("%w; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE", err))
	}
	blobs, err := s3blob.OpenBucket(ctx, p.client, bucket, nil)
	if err != nil {
		return nil, err
	}
	return cloud.New(p.policy, blobs, p, p.client.Options().BaseEndpoint == nil), nil
}

func newProvider(ctx context.Context, policy *cloud.Policy, bucket string) (provider, error) {
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithDefaultRegion("us-east-1"),
		config.WithLogger(logging.Nop{}),
		config.WithAPIOptions([]func(*middleware.Stack) error{watchdog{policy}.addTo}),
		config.WithHTTPClient(awshttp.NewBuildableClient().
			WithDialerOptions(cloud.TuneDialer).WithTransportOptions(policy.TuneTransport)))
	if err != nil {
		return provider{}, fmt.Errorf("read the AWS settings: %w", err)
	}
	settings, err := readSettings(cfg)
	if err != nil {
		return provider{}, fmt.Errorf("read the AWS settings: %w", err)
	}
	policy.MaxTries = cfg.RetryMaxAttempts
	keys := &credentials{source: cfg.Credentials}
	client := s3.NewFromConfig(cfg, settings.apply, func(o *s3.Options) {
		o.Credentials = keys
		o.APIOptions = append(o.APIOptions, encodedListings{}.addTo)
		// The policy does the retrying.
		o.Retryer = aws.NopRetryer{}
		o.RetryMaxAttempts = 0
	})
	if err := checkEndpoint(client.Options().BaseEndpoint); err != nil {
		return provider{}, err
	}
	return provider{client: client, bucket: bucket, policy: policy, keys: keys}, nil
}
