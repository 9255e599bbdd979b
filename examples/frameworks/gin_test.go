package frameworks_test

import (
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/stint/stint/examples/frameworks/ginlimit"
	"github.com/stint/stint/httplimit"
)

func init() { gin.SetMode(gin.ReleaseMode) }

func ginLogin(c *gin.Context) {
	if knowsPassword(c.Request) {
		return
	}
	switch c.Param("style") {
	case "JSON":
		c.JSON(http.StatusUnauthorized, "wrong")
	case "Status":
		c.Status(http.StatusUnauthorized)
	case "AbortWithStatus":
		c.AbortWithStatus(http.StatusUnauthorized)
	case "changed-status":
		c.Status(http.StatusOK)
		c.Status(http.StatusUnauthorized)
		_, _ = c.Writer.WriteString("wrong")
	case "Flush":
		c.Status(http.StatusUnauthorized)
		c.Writer.Flush()
	case "Error":
		_ = c.Error(errWrongPassword)
	}
}

func renderErrors(c *gin.Context) {
	c.Next()
	if len(c.Errors) > 0 && !c.Writer.Written() {
		c.String(http.StatusUnauthorized, "wrong")
	}
}

func ginApp(t *testing.T, l limits) http.Handler {
	guard, err := httplimit.Policy(l.store, l.rules)
	check(t, err)
	failures, login := l.failures, ginLogin

	router := gin.New()
	router.Use(ginlimit.Adapt(guard))
	router.POST("/login/:style", ginlimit.Adapt(failures), renderErrors, login)

	router.GET("/orders/:id", ginlimit.Adapt(l.perOrder), gin.WrapF(reached))
	shop := router.Group("/shop")
	shop.GET("/items/:id", gin.WrapF(reached))
	shop.GET("/carts/:id", gin.WrapF(reached))
	return router
}

func TestGin(t *testing.T) {
	testRecipe(t, ginApp, "JSON", "Status", "AbortWithStatus", "changed-status", "Flush", "Error")
}

func TestGinKeepsTheHitOfAnErrorRenderedFurtherOut(t *testing.T) {
	router := gin.New()
	router.Use(renderErrors)
	router.POST("/login/:style", ginlimit.Adapt(newLimits(t).failures), ginLogin)
	url := serve(t, router)
	login("Error", "sesame").Expect(t, url, 3, 200)
	login("Error", "guess").Expect(t, url, 2, 401)
	login("Error", "guess").Expect(t, url, 1, 429)
}

func TestGinHandlersKeepTheirConnection(t *testing.T) {
	router := gin.New()
	router.POST("/login/:style", ginlimit.Adapt(newLimits(t).failures), func(c *gin.Context) {
		if err := http.NewResponseController(c.Writer).SetWriteDeadline(time.Time{}); err != nil {
			t.Error(err)
		}
		conn, _, err := c.Writer.Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 418 Teapot\r\nContent-Length: 0\r\n\r\n")
	})
	login("Hijack", "").Expect(t, serve(t, router), 3, 418)
}
